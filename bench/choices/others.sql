-- Over TPC-H's tables, one to a line: look-ups, LIMITs, small tables and large results.
SELECT * FROM orders WHERE o_orderkey = 4711
SELECT sum(l_quantity) FROM lineitem WHERE l_orderkey BETWEEN 1000 AND 9000
SELECT o_orderdate, sum(l_extendedprice) FROM orders JOIN lineitem ON l_orderkey = o_orderkey WHERE o_custkey = 370 GROUP BY 1
SELECT count(*) FROM lineitem WHERE l_partkey < 40
SELECT * FROM lineitem WHERE l_quantity > 45 LIMIT 10
SELECT * FROM orders ORDER BY o_orderkey DESC LIMIT 20
SELECT l_orderkey FROM lineitem WHERE l_quantity = 50 AND l_extendedprice < 900 LIMIT 1
SELECT c_name, o_totalprice FROM customer JOIN orders ON o_custkey = c_custkey ORDER BY c_custkey LIMIT 50
SELECT o_orderkey, o_totalprice FROM orders ORDER BY o_totalprice DESC LIMIT 10
SELECT r_name, count(*) FROM nation JOIN region ON r_regionkey = n_regionkey GROUP BY 1
SELECT n_name, avg(s_acctbal) FROM supplier JOIN nation ON n_nationkey = s_nationkey GROUP BY 1
SELECT p_brand, count(*) FROM part GROUP BY 1
SELECT * FROM customer
SELECT o_orderkey, o_custkey, o_totalprice FROM orders WHERE o_orderstatus = 'F'
SELECT p_partkey, p_name FROM part ORDER BY p_retailprice, p_partkey
SELECT o_custkey, sum(o_totalprice) FROM orders GROUP BY 1
