"""Find, describe and load plugins: the methods, tasks and rules that each live in a file.

Before a run, `select` resolves what the user typed, and imports no plugin: it parses the text
(`choices`), finds the files (`find`), reads their signatures (`describe`), checks the options
(`options`) and keeps a copy of the code (`source`). Only `load` runs that code.
"""
