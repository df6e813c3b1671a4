CREATE TABLE region (
  region_id SMALLINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
  name VARCHAR(50) NOT NULL COMMENT 'as the post spells it',
  changed TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
  UNIQUE KEY region_name (name)
);

CREATE TABLE address (
  address_id INT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
  region_id SMALLINT UNSIGNED NOT NULL,
  street VARCHAR(50) NOT NULL,
  annex VARCHAR(50) DEFAULT NULL,
  location GEOMETRY NOT NULL,
  SPATIAL KEY address_location (location),
  FOREIGN KEY (region_id) REFERENCES region (region_id) ON UPDATE CASCADE
);

CREATE TABLE branch (
  branch_id TINYINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
  head_id TINYINT UNSIGNED NOT NULL,
  address_id INT UNSIGNED NOT NULL,
  opened DATE NOT NULL,
  UNIQUE KEY branch_head (head_id),
  FOREIGN KEY (address_id) REFERENCES address (address_id)
);

CREATE TABLE librarian (
  librarian_id TINYINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
  branch_id TINYINT UNSIGNED NOT NULL,
  reports_to TINYINT UNSIGNED DEFAULT NULL,
  name VARCHAR(45) NOT NULL,
  active BOOLEAN NOT NULL DEFAULT TRUE,
  born DATE DEFAULT NULL,
  portrait BLOB,
  pin VARCHAR(40) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin DEFAULT NULL,
  FOREIGN KEY (branch_id) REFERENCES branch (branch_id),
  FOREIGN KEY (reports_to) REFERENCES librarian (librarian_id)
);

ALTER TABLE branch ADD FOREIGN KEY (head_id) REFERENCES librarian (librarian_id);

CREATE TABLE book (
  book_id SMALLINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
  title VARCHAR(128) NOT NULL,
  blurb TEXT,
  published YEAR DEFAULT NULL,
  language CHAR(20) NOT NULL DEFAULT 'English',
  fee DECIMAL(4,2) NOT NULL DEFAULT 4.99,
  audience ENUM('all', 'PG-13', 'it''s grim') DEFAULT 'all',
  extras SET('Maps', 'Index', 'Large Print') DEFAULT NULL,
  changed TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
  KEY book_title (title)
);

CREATE TABLE book_text (
  book_id SMALLINT NOT NULL PRIMARY KEY,
  title VARCHAR(255) NOT NULL,
  blurb TEXT,
  FULLTEXT KEY book_words (title, blurb)
);

CREATE TABLE Author (
  AuthorId MEDIUMINT NOT NULL PRIMARY KEY,
  `Full Name` VARCHAR(90) NOT NULL
);

CREATE TABLE authorship (
  author_id MEDIUMINT NOT NULL,
  book_id SMALLINT UNSIGNED NOT NULL,
  share DOUBLE DEFAULT NULL,
  PRIMARY KEY (author_id, book_id),
  FOREIGN KEY (author_id) REFERENCES Author (AuthorId),
  FOREIGN KEY (book_id) REFERENCES book (book_id) ON DELETE CASCADE
);

CREATE TABLE `order` (
  order_id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
  book_id SMALLINT UNSIGNED NOT NULL,
  librarian_id TINYINT UNSIGNED DEFAULT NULL,
  placed DATETIME(6) NOT NULL,
  returned DATETIME DEFAULT NULL,
  amount DECIMAL(24,6) NOT NULL,
  UNIQUE KEY order_once (placed, book_id),
  FOREIGN KEY (book_id) REFERENCES book (book_id),
  FOREIGN KEY (librarian_id) REFERENCES librarian (librarian_id) ON DELETE SET NULL
);

CREATE TABLE visit (branch_id TINYINT UNSIGNED, remark VARCHAR(20));

CREATE TABLE waiver (waiver_id INT NOT NULL PRIMARY KEY, reason TEXT);

CREATE VIEW shelf AS SELECT b.book_id, b.title, COUNT(a.author_id) AS authors FROM book b LEFT JOIN authorship a USING (book_id) GROUP BY b.book_id, b.title;
