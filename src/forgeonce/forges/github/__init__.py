"""GitHub: github.com, Enterprise Cloud on ghe.com, and Enterprise Server."""
