"""ARFF files, dense or sparse, as Weka defines them."""
