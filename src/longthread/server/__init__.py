"""What the server adds around the graph: routes, the page and users."""
