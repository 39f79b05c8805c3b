-- The last searches in the alphabet.
SELECT search, id
FROM views
WHERE search <> ''
ORDER BY search DESC, id
LIMIT 10;
