INSERT INTO book (book_id, title) VALUES (5, 'Fresh');

INSERT INTO authorship VALUES (7, 5, 0.5);

DELETE FROM authorship WHERE author_id = -8388608;

DELETE FROM Author WHERE AuthorId = -8388608;

UPDATE librarian SET pin = 'AA', portrait = NULL WHERE librarian_id = 255;

UPDATE address SET location = ST_GeomFromText('POINT(1 2)'), annex = '' WHERE address_id = 1;

UPDATE `order` SET amount = amount + 0.000001 WHERE order_id = 9;

DELETE FROM `order` WHERE order_id = 10;

INSERT INTO visit VALUES (2, 'again');
