"""One self-contained HTML page that presents an audit."""
