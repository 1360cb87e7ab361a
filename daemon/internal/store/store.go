// Package store keeps records durably, as JSON in a bbolt file.
//
// The records are in a bucket whose name holds the format's version.
package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// ErrBusy reports that another process has the store open.
var ErrBusy = errors.New("in use by another process")

// ErrMissing reports that there is no record with an id.
var ErrMissing = errors.New("no such record")

// lockWait lets a process that was just killed finish dying.
const lockWait = time.Second

var bucket = []byte("records-v1")

// A Store holds records of one type by id. It is safe for concurrent use.
type Store[R any] struct {
	db *bolt.DB
}

// Open opens the store at path, or makes one.
func Open[R any](path string) (*Store[R], error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockWait})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is %w", path, ErrBusy)
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	err = db.View(func(tx *bolt.Tx) error {
		if first, _ := tx.Cursor().First(); first != nil && tx.Bucket(bucket) == nil {
			return fmt.Errorf("%s was written by a later version; upgrade awcp-mount", path)
		}
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Store[R]{db}, nil
}

// Close releases the file.
func (s *Store[R]) Close() error { return s.db.Close() }

// Put returns once the record is on disk.
func (s *Store[R]) Put(id string, record *R) error {
	value, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return s.update(func(b *bolt.Bucket) error { return b.Put([]byte(id), value) })
}

// Append is Put under a new id, which All lists after those of earlier calls.
func (s *Store[R]) Append(record *R) error {
	value, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return s.update(func(b *bolt.Bucket) error {
		n, err := b.NextSequence()
		if err != nil {
			return err
		}
		return b.Put(fmt.Appendf(nil, "%016x", n), value)
	})
}

// Delete removes records. Those that do not exist are ignored.
func (s *Store[R]) Delete(ids ...string) error {
	return s.update(func(b *bolt.Bucket) error {
		for _, id := range ids {
			if err := b.Delete([]byte(id)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Store[R]) update(change func(*bolt.Bucket) error) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		b, err := tx.CreateBucketIfNotExists(bucket)
		if err != nil {
			return err
		}
		return change(b)
	})
}

// Get returns one record.
func (s *Store[R]) Get(id string) (record *R, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		b, key := tx.Bucket(bucket), []byte(id)
		if b == nil || b.Get(key) == nil {
			return ErrMissing
		}
		record, err = s.decode(key, b.Get(key))
		return err
	})
	return record, err
}

func (s *Store[R]) decode(id, value []byte) (*R, error) {
	record := new(R)
	if err := json.Unmarshal(value, record); err != nil {
		return nil, fmt.Errorf("the record %s in %s is damaged: %w", id, s.db.Path(), err)
	}
	return record, nil
}

// All returns every record.
func (s *Store[R]) All() ([]*R, error) {
	var records []*R
	err := s.db.View(func(tx *bolt.Tx) error {
		b := tx.Bucket(bucket)
		if b == nil {
			return nil
		}
		return b.ForEach(func(id, value []byte) error {
			record, err := s.decode(id, value)
			records = append(records, record)
			return err
		})
	})
	return records, err
}
