-- The number in `issued` of the payment's receipt, if `record` leaves out the receipt and the quote in it.
ALTER TABLE payments ADD COLUMN receipt BIGINT;
