"""Self-contained HTML reports: one page, with its plots and pictures inside it."""
