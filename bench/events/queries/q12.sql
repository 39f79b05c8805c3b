-- The back office's list of accounts, as an ORM writes its annotations.
SELECT "accounts"."id", "accounts"."name",
       (SELECT count(*) FROM "users" u0 WHERE u0."account_id" = "accounts"."id" AND u0."deleted_at" IS NULL)
           AS "user_count",
       coalesce((SELECT sum(u0."amount") FROM "invoices" u0
                 WHERE u0."account_id" = "accounts"."id" AND u0."status" = 'paid'), 0) AS "lifetime_value",
       (SELECT u0."status" FROM "invoices" u0 WHERE u0."account_id" = "accounts"."id"
        ORDER BY u0."issued_on" DESC, u0."id" DESC LIMIT 1) AS "last_invoice_status",
       (SELECT count(*) FROM "events" u0 WHERE u0."account_id" = "accounts"."id" AND u0."kind" = 'error')
           AS "error_count"
FROM "accounts"
WHERE "accounts"."churned_at" IS NULL
ORDER BY 6 DESC, 4 DESC, "accounts"."id" ASC
LIMIT 25 OFFSET 25;
