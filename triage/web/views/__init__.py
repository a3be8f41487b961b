"""What each page shows, as plain values that the templates and the JSON API share."""
