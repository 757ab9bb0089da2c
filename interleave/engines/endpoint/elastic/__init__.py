"""The endpoint for Elasticsearch and OpenSearch."""
