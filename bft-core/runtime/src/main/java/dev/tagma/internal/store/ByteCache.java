package dev.tagma.internal.store;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.SharedBytes;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;

/**
 * A cache from bytes to bytes, with a bounded size. It keeps its entries outside the Java heap, in
 * a few large buffers, so that millions of them cost the garbage collector nothing. Not
 * thread-safe.
 *
 * <p>The buffers, called <i>chunks</i>, form a ring. A new record is added to the newest chunk, and
 * when all chunks are full the oldest is emptied. A record that is read shortly before that is
 * added again, so entries that are in use stay.
 *
 * <p>The index is a hash table of sets with eight places each. A key can only be in the set that
 * its hash names, so colliding keys displace each other, and never make a lookup slower.
 *
 * <p>A stack overflow in a service's call can interrupt {@link #get} or {@link #put} anywhere. So a
 * record is complete before the index names it, and leaves the index before its room is reused.
 */
final class ByteCache {
  /** An entry whose key and value together are larger than this is not cached. */
  static final int MAX_ENTRY_BYTES = 32_000;

  private static final int CHUNK_BYTES = 256 << 10;
  private static final int MIN_CHUNKS = 4;
  private static final int SET_PLACES = 8;

  /** The index may take one byte in this many of the cache's size. */
  private static final int INDEX_SHARE = 8;

  /** Records begin at multiples of this, so that 31 bits can address 16 GiB. */
  private static final int ALIGNMENT = 8;

  static final long MAX_BYTES = 16L << 30;

  // A record is four unsigned 16-bit numbers, the key, the value, and unused room for a longer
  // value. These are the offsets in it.
  private static final int RECORD_SIZE = 0;
  private static final int KEY_SIZE = 2;
  private static final int VALUE_SIZE = 4;
  private static final int TAG = 6;
  private static final int KEY = 8;

  /**
   * A cached value.
   *
   * @param tag a number from 0 to 65,535 that the cache's user keeps with the value
   */
  record Entry(Bytes value, int tag) {}

  /** How many more chunks the caches of this JVM may take, beyond {@link #MIN_CHUNKS} each. */
  private static final Semaphore SPARE_CHUNKS =
      new Semaphore((int) Math.min(Integer.MAX_VALUE, CacheSizes.jvmDirectBytes() / CHUNK_BYTES));

  private final int maxPlaces;
  private int maxChunks;

  /** The chunks that have been needed so far. A chunk's position is the end of its records. */
  private final List<ByteBuffer> chunks = new ArrayList<>();

  private int newestChunk = -1;

  /**
   * Each place is 0 if it is free. Otherwise its high half is a key's hash, and its low half is 1 +
   * the record's offset in the ring / {@link #ALIGNMENT}.
   */
  private long[] index = new long[SET_PLACES];

  /** How many places are taken. An interruption can leave it off by one, which does no harm. */
  private int entries;

  private byte[] keyBuffer = new byte[64];

  /** Creates a cache that takes memory as it fills, up to {@code bytes} or at least 1 MiB. */
  ByteCache(long bytes) {
    long size = Math.min(bytes, MAX_BYTES);
    maxPlaces = (int) Math.max(SET_PLACES, Long.highestOneBit(size / INDEX_SHARE / Long.BYTES));
    maxChunks = (int) Math.max(MIN_CHUNKS, (size - (long) maxPlaces * Long.BYTES) / CHUNK_BYTES);
  }

  @Nullable
  Entry get(Bytes key) {
    int hash = KeyHash.of(key);
    int place = find(hash, key);
    if (place < 0) {
      return null;
    }
    ByteBuffer chunk = chunks.get(chunkAt(place));
    int record = offsetAt(place);
    byte[] value = new byte[chunk.getChar(record + VALUE_SIZE)];
    chunk.get(record + KEY + key.size(), value);
    Entry entry = new Entry(SharedBytes.wrap(value), chunk.getChar(record + TAG));
    if (isEmptiedSoon(chunkAt(place))) {
      int spareBytes = chunk.getChar(record) - KEY - key.size() - value.length;
      free(place);
      add(hash, key, entry, spareBytes);
    }
    return entry;
  }

  /** Returns the tag of a key's entry, or -1 if the key is not cached. */
  int tagOf(Bytes key) {
    int place = find(KeyHash.of(key), key);
    return place < 0 ? -1 : chunks.get(chunkAt(place)).getChar(offsetAt(place) + TAG);
  }

  /** Caches an entry in place of the key's former one. */
  void put(Bytes key, Entry entry) {
    int hash = KeyHash.of(key);
    int place = find(hash, key);
    if (place < 0) {
      add(hash, key, entry, 0);
    } else {
      replaceAt(place, hash, key, entry);
    }
  }

  /** Replaces a key's entry, if the key is cached. */
  void replace(Bytes key, Entry entry) {
    if (!chunks.isEmpty()) {
      int hash = KeyHash.of(key);
      int place = find(hash, key);
      if (place >= 0) {
        replaceAt(place, hash, key, entry);
      }
    }
  }

  /** Empties the cache, and gives its memory back. */
  void clear() {
    index = new long[SET_PLACES];
    entries = 0;
    newestChunk = -1;
    SPARE_CHUNKS.release(Math.max(0, chunks.size() - MIN_CHUNKS));
    chunks.clear();
  }

  /** Returns how much memory the cache holds. */
  long bytes() {
    return (long) chunks.size() * CHUNK_BYTES + (long) index.length * Long.BYTES;
  }

  private void replaceAt(int place, int hash, Bytes key, Entry entry) {
    ByteBuffer chunk = chunks.get(chunkAt(place));
    int record = offsetAt(place);
    long named = index[place];
    free(place);
    if (KEY + key.size() + entry.value().size() <= chunk.getChar(record + RECORD_SIZE)) {
      writeValue(chunk, record, key, entry);
      index[place] = named;
      entries++;
    } else {
      // A value that has grown is likely to grow again.
      add(hash, key, entry, entry.value().size() / 8);
    }
  }

  /** Adds a record for a key that is not in the index, with room for its value to grow. */
  private void add(int hash, Bytes key, Entry entry, int spareBytes) {
    if (key.size() + entry.value().size() > MAX_ENTRY_BYTES) {
      return;
    }
    int size = (KEY + key.size() + entry.value().size() + spareBytes + ALIGNMENT - 1) & -ALIGNMENT;
    if (newestChunk < 0 || chunks.get(newestChunk).remaining() < size) {
      beginNextChunk();
    }
    ByteBuffer chunk = chunks.get(newestChunk);
    int record = chunk.position();
    chunk.putChar(record + RECORD_SIZE, (char) size).putChar(record + KEY_SIZE, (char) key.size());
    chunk.put(record + KEY, SharedBytes.array(key));
    writeValue(chunk, record, key, entry);
    chunk.position(record + size);
    if (entries >= index.length / 2 && index.length < maxPlaces) {
      growIndex();
    }
    entries += insert(index, nameOf(hash, newestChunk, record)) ? 1 : 0;
  }

  private static void writeValue(ByteBuffer chunk, int record, Bytes key, Entry entry) {
    chunk.putChar(record + VALUE_SIZE, (char) entry.value().size());
    chunk.putChar(record + TAG, (char) entry.tag());
    chunk.put(record + KEY + key.size(), SharedBytes.array(entry.value()));
  }

  private void beginNextChunk() {
    boolean wouldGrow = newestChunk + 1 == chunks.size() && chunks.size() < maxChunks;
    if (wouldGrow && chunks.size() >= MIN_CHUNKS && !SPARE_CHUNKS.tryAcquire()) {
      maxChunks = chunks.size();
    }
    int next = (newestChunk + 1) % maxChunks;
    if (next == chunks.size()) {
      chunks.add(ByteBuffer.allocateDirect(CHUNK_BYTES));
    }
    ByteBuffer chunk = chunks.get(next);
    for (int record = 0; record < chunk.position(); record += chunk.getChar(record)) {
      byte[] key = new byte[chunk.getChar(record + KEY_SIZE)];
      chunk.get(record + KEY, key);
      int hash = KeyHash.of(SharedBytes.wrap(key));
      long name = nameOf(hash, next, record);
      int set = setOf(index, hash);
      for (int place = set; place < set + SET_PLACES; place++) {
        if (index[place] == name) {
          free(place);
        }
      }
    }
    chunk.clear();
    newestChunk = next;
  }

  /** Returns whether the ring is full, and a chunk is in its oldest eighth. */
  private boolean isEmptiedSoon(int chunk) {
    return chunks.size() == maxChunks
        && Math.floorMod(chunk - newestChunk - 1, maxChunks) < Math.max(1, maxChunks / 8);
  }

  /** Returns the place in the index that names a key's record, or -1. */
  private int find(int hash, Bytes key) {
    int set = setOf(index, hash);
    for (int place = set; place < set + SET_PLACES; place++) {
      if (index[place] != 0 && hashOf(index[place]) == hash && hasKey(place, key)) {
        return place;
      }
    }
    return -1;
  }

  private boolean hasKey(int place, Bytes key) {
    ByteBuffer chunk = chunks.get(chunkAt(place));
    int record = offsetAt(place);
    int size = key.size();
    if (chunk.getChar(record + KEY_SIZE) != size) {
      return false;
    }
    if (keyBuffer.length < size) {
      keyBuffer = new byte[2 * size];
    }
    chunk.get(record + KEY, keyBuffer, 0, size);
    return Arrays.equals(keyBuffer, 0, size, SharedBytes.array(key), 0, size);
  }

  private void free(int place) {
    index[place] = 0;
    entries--;
  }

  private void growIndex() {
    long[] larger = new long[2 * index.length];
    for (long name : index) {
      if (name != 0) {
        insert(larger, name);
      }
    }
    index = larger;
  }

  /** Enters a record in its set. Returns false if the set was full, and another had to leave. */
  private static boolean insert(long[] index, long name) {
    int set = setOf(index, hashOf(name));
    for (int place = set; place < set + SET_PLACES; place++) {
      if (index[place] == 0) {
        index[place] = name;
        return true;
      }
    }
    // The hash's highest bits play no part in choosing the set, so they pick a place at random.
    index[set + (hashOf(name) >>> 29)] = name;
    return false;
  }

  private static int setOf(long[] index, int hash) {
    return hash * SET_PLACES & (index.length - 1);
  }

  private static long nameOf(int hash, int chunk, int record) {
    return (long) hash << Integer.SIZE | (1 + ((long) chunk * CHUNK_BYTES + record) / ALIGNMENT);
  }

  private static int hashOf(long name) {
    return (int) (name >>> Integer.SIZE);
  }

  private int chunkAt(int place) {
    return (int) (ringOffsetAt(place) / CHUNK_BYTES);
  }

  private int offsetAt(int place) {
    return (int) (ringOffsetAt(place) % CHUNK_BYTES);
  }

  private long ringOffsetAt(int place) {
    return (Integer.toUnsignedLong((int) index[place]) - 1) * ALIGNMENT;
  }
}
