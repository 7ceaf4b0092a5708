package dev.tagma.internal.store;

import dev.tagma.Bytes;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * A hash table from each key to its latest record in {@link PackedRecords}. A key that finds no
 * free place near its own goes to a sorted map, so that keys which collide on purpose cost little.
 */
final class RecordIndex {
  static final int NONE = -1;

  private static final int MAX_PROBES = 16;

  private final PackedRecords records;

  /** Each place is 0 if it is free, or a key's hash in the high half and 1 + its record. */
  private long[] places = new long[MAX_PROBES];

  /** The keys whose {@link #MAX_PROBES} places are all taken by others. */
  private Map<Bytes, Integer> overflow = new TreeMap<>();

  private int size;

  RecordIndex(PackedRecords records) {
    this.records = records;
  }

  /** Returns a key's latest record, or {@link #NONE}. */
  int get(Bytes key) {
    int place = placeOf(KeyHash.of(key), key);
    return place < 0 ? overflow.getOrDefault(key, NONE) : recordOf(places[place]);
  }

  /** Makes a record its key's latest, and returns whether the key is new. */
  boolean put(Bytes key, int record) {
    int hash = KeyHash.of(key);
    int place = placeOf(hash, key);
    boolean isNew;
    if (place < 0) {
      isNew = overflow.put(key, record) == null;
    } else {
      isNew = places[place] == 0;
      places[place] = (long) hash << Integer.SIZE | (record + 1);
    }
    if (isNew && ++size > places.length / 2) {
      grow();
    }
    return isNew;
  }

  /** Returns the latest record of every key, in no particular order. */
  int[] latestRecords() {
    return IntStream.concat(
            LongStream.of(places).filter(taken -> taken != 0).mapToInt(RecordIndex::recordOf),
            overflow.values().stream().mapToInt(Integer::intValue))
        .toArray();
  }

  /** Returns the place that has a key, or else the free place for it, or else -1. */
  private int placeOf(int hash, Bytes key) {
    for (int probe = 0; probe < MAX_PROBES; probe++) {
      int place = (hash + probe) & (places.length - 1);
      long taken = places[place];
      if (taken == 0 || (hashOf(taken) == hash && records.hasKey(recordOf(taken), key))) {
        return place;
      }
    }
    return -1;
  }

  private void grow() {
    long[] oldPlaces = places;
    Map<Bytes, Integer> oldOverflow = overflow;
    places = new long[4 * oldPlaces.length];
    overflow = new TreeMap<>();
    for (long taken : oldPlaces) {
      if (taken != 0) {
        putAbsent(hashOf(taken), recordOf(taken));
      }
    }
    oldOverflow.forEach((key, record) -> putAbsent(KeyHash.of(key), record));
  }

  private void putAbsent(int hash, int record) {
    for (int probe = 0; probe < MAX_PROBES; probe++) {
      int place = (hash + probe) & (places.length - 1);
      if (places[place] == 0) {
        places[place] = (long) hash << Integer.SIZE | (record + 1);
        return;
      }
    }
    overflow.put(records.key(record), record);
  }

  private static int hashOf(long taken) {
    return (int) (taken >>> Integer.SIZE);
  }

  private static int recordOf(long taken) {
    return (int) taken - 1;
  }
}
