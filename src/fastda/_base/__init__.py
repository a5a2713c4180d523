"""What the estimators share: input checks, the Bayes rule and the protocol for batches."""
