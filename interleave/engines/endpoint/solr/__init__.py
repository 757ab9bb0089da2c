"""The endpoint for Solr."""
