"""The HTTP server: the dashboard, the JSON API, the webhook and the runners' routes."""
