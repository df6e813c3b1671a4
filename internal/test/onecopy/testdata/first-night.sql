INSERT INTO librarian VALUES (4, 1, 2, 'New head', TRUE, NULL, NULL, NULL);

UPDATE branch SET head_id = 4 WHERE branch_id = 1;

UPDATE librarian SET reports_to = NULL WHERE librarian_id = 1;

DELETE FROM librarian WHERE librarian_id = 3;

DELETE FROM book WHERE book_id = 4;

UPDATE book SET blurb = '', extras = 'Index' WHERE book_id = 2;

DELETE FROM `order` WHERE order_id % 50 = 2;

INSERT INTO waiver VALUES (1, NULL);

DELETE FROM visit WHERE branch_id = 1 LIMIT 1;
