"""What rules know beyond the change: files that the policy names, and CODEOWNERS.

`fact_reader` fetches and pins them, and `values` holds them for the pure code that applies the rules.
"""
