"""What users call: the classifier, the tracker, context, audits and advice."""
