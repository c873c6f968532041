"""One module a suite, each with a ``run()`` that prints its tables."""
