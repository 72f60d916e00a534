//! A bounded table for what is known about pieces of code.

use std::cell::RefCell;
use std::hash::Hash;
use std::rc::Rc;

use rustc_hash::FxHashMap;

const CAPACITY: usize = 8192;

/// Keys are addresses, so each entry must keep the objects of its key alive. No borrow outlasts a call, since
/// making an entry may run R code that comes back here.
pub struct Cache<Key, Entry>(RefCell<FxHashMap<Key, Rc<Entry>>>);

impl<Key: Eq + Hash, Entry> Cache<Key, Entry> {
    pub fn new() -> Self {
        Cache(RefCell::default())
    }

    pub fn get(&self, key: &Key) -> Option<Rc<Entry>> {
        self.0.borrow().get(key).cloned()
    }

    pub fn insert(&self, key: Key, entry: Entry) -> Rc<Entry> {
        let mut entries = self.0.borrow_mut();
        if entries.len() >= CAPACITY {
            entries.clear();
        }
        let entry = Rc::new(entry);
        entries.insert(key, entry.clone());
        entry
    }

    pub fn get_or_insert(&self, key: Key, make: impl FnOnce() -> Entry) -> Rc<Entry> {
        self.get(&key).unwrap_or_else(|| self.insert(key, make()))
    }
}
