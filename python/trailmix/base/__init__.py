"""What all estimators share: arguments, threads, saving and loading."""
