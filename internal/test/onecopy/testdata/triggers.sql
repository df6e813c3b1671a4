CREATE TRIGGER book_added AFTER INSERT ON book FOR EACH ROW INSERT INTO book_text VALUES (NEW.book_id, NEW.title, NEW.blurb);

CREATE TRIGGER book_changed AFTER UPDATE ON book FOR EACH ROW UPDATE book_text SET title = NEW.title, blurb = NEW.blurb WHERE book_id = OLD.book_id;

CREATE TRIGGER book_removed AFTER DELETE ON book FOR EACH ROW DELETE FROM book_text WHERE book_id = OLD.book_id;
