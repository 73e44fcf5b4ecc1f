"""Label budgets and mixes."""
