SET foreign_key_checks = 0;

INSERT INTO region VALUES (1, 'Åland', '2006-02-15 04:44:00'), (2, '四川', '1970-01-02 00:00:01'), (65535, '', '2038-01-18 03:14:07');

INSERT INTO address VALUES
  (1, 1, '1 "High" St, rear', NULL, ST_GeomFromText('POINT(19.9 60.1)')),
  (2, 2, 'C:\\new\\table', '', ST_GeomFromText('LINESTRING(0 0, 1 1.5)')),
  (4294967295, 65535, ' blanks around ', '\\N', ST_GeomFromText('POLYGON((0 0, 4 0, 4 4, 0 0))'));

INSERT INTO branch VALUES (1, 3, 1, '1912-04-15'), (2, 1, 2, '2024-02-29');

INSERT INTO librarian VALUES
  (1, 2, 3, 'O''Neil', TRUE, '1958-12-08', x'00FF89504E470D0A1A0A5C', 'Aa'),
  (2, 1, 255, 'NULL', FALSE, NULL, x'', NULL),
  (3, 1, NULL, '📚 Zoë', 2, '1969-12-31', NULL, ''),
  (255, 2, 1, 'tab\there', TRUE, '2000-01-01', REPEAT(x'FE', 60000), 'aa');

INSERT INTO book VALUES
  (1, 'Two\nLines\r\n', 'a, "b"; \'c\' $d ${e} @table', 1901, 'Español', 0.00, 'it''s grim', 'Maps,Large Print', '2006-02-15 05:03:42'),
  (2, '', NULL, NULL, '', 99.99, NULL, '', '2006-02-15 05:03:42'),
  (3, 'Plain', '', 2155, 'English', -0.01, 'PG-13', NULL, '2021-03-28 01:30:00'),
  (4, 'Unloved', REPEAT('long ', 9000), 2006, 'English', 4.99, 'all', 'Index', '2021-10-31 01:30:00');

INSERT INTO Author VALUES (-8388608, 'Anonymous'), (0, 'Nobody'), (7, 'Émile');

INSERT INTO authorship VALUES (-8388608, 1, 0.1), (7, 1, 1e-300), (7, 3, NULL), (0, 4, 1);

INSERT INTO `order` VALUES
  (1, 1, 1, '1955-11-05 06:15:00.000001', NULL, -999999999999999999.999999),
  (18446744073709551000, 3, NULL, '2199-12-31 23:59:59.999999', '2024-01-01 00:00:00', 0.000001);

INSERT INTO `order`
WITH RECURSIVE n (i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 600)
SELECT i, 1 + i % 3, 1 + i % 2, '2005-05-24 22:53:30' + INTERVAL i HOUR, IF(i % 7, '2005-09-01' + INTERVAL i MINUTE, NULL), i / 8 FROM n;

INSERT INTO visit VALUES (1, 'twice'), (1, 'twice'), (NULL, NULL);
