"""The SQL of patients, cases, images, worklists, flags and the search index. Callers hold the transaction."""
