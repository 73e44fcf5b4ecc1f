"""The meta-model: it weighs candidate probabilities, calibrates their mixture, and forecasts its accuracy."""
