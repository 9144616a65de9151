"""Dataframes, arrays and lists to typed columns of numbers.

``frames`` opens any table, and ``cells`` reads one column. ``features`` decides a training table's ``schema``, and
``encoding`` holds later tables to it. ``table`` adds the target and the weights. ``sparse`` wraps SciPy's matrices.
"""
