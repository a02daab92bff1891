"""Gitea and Forgejo, through their REST API.

"Shown by" names a test in tests/forges that runs on a real Gitea.
"""
