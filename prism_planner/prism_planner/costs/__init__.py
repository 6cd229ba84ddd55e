"""Cost terms and their residuals."""
