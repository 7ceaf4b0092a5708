package dev.tagma.internal.store;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.SharedBytes;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A growing list of writes, packed into a few large arrays. A write stays in memory for a second or
 * more, and as separate objects it would cost the garbage collector more than all its other work.
 * Each write is a <i>record</i>, named by a non-negative number.
 */
final class PackedRecords {
  private static final VarHandle INTS =
      MethodHandles.byteArrayViewVarHandle(int[].class, ByteOrder.LITTLE_ENDIAN);

  // A record's name is its array's index, followed by this many bits for its offset in that array.
  private static final int OFFSET_BITS = 16;
  private static final int FIRST_ARRAY_BYTES = 512;

  /** A larger value is not copied. The record then holds its index in {@link #largeValues}. */
  private static final int MAX_COPIED_BYTES = 512;

  // A record is the key's size, the value's code, the key, and the value if it is copied.
  // The code is the size of a copied value, DELETE, or DELETE - 1 - the index of a large value.
  private static final int VALUE_CODE = 4;
  private static final int KEY = 8;
  private static final int DELETE = -1;

  /** The low bits of a number that is sorted, which say whose key it is from. */
  private static final int INDEX_BITS = 28;

  private byte[][] arrays = new byte[1][];
  private int lastArray = -1;
  private int usedInLastArray;
  private final List<Bytes> largeValues = new ArrayList<>();

  /** Adds a put, or a delete if the value is null, and returns the record's name. */
  int add(Bytes key, @Nullable Bytes value) {
    boolean isCopied = value != null && value.size() <= MAX_COPIED_BYTES;
    int code = value == null ? DELETE : isCopied ? value.size() : DELETE - 1 - largeValues.size();
    int size = KEY + key.size() + Math.max(0, code);
    if (lastArray < 0 || usedInLastArray + size > arrays[lastArray].length) {
      addArray(size);
    }
    byte[] array = arrays[lastArray];
    int offset = usedInLastArray;
    INTS.set(array, offset, key.size());
    INTS.set(array, offset + VALUE_CODE, code);
    key.copyTo(array, offset + KEY);
    if (value != null && isCopied) {
      value.copyTo(array, offset + KEY + key.size());
    } else if (value != null) {
      largeValues.add(value);
    }
    usedInLastArray += size;
    return Math.multiplyExact(lastArray, 1 << OFFSET_BITS) + offset;
  }

  Bytes key(int record) {
    return Bytes.of(arrayOf(record), offsetOf(record) + KEY, keySize(record));
  }

  /** Returns a record's value, or null for a delete. */
  @Nullable
  Bytes value(int record) {
    int code = (int) INTS.get(arrayOf(record), offsetOf(record) + VALUE_CODE);
    if (code >= 0) {
      return Bytes.of(arrayOf(record), offsetOf(record) + KEY + keySize(record), code);
    }
    return code == DELETE ? null : largeValues.get(DELETE - 1 - code);
  }

  boolean hasKey(int record, Bytes key) {
    int start = offsetOf(record) + KEY;
    return Arrays.equals(
        arrayOf(record), start, start + keySize(record), SharedBytes.array(key), 0, key.size());
  }

  /**
   * Sorts records with distinct keys by key. It sorts numbers that hold four bytes of each key, and
   * then does the same with the next four bytes wherever those were equal. That reads each key once
   * for every four bytes, where a comparison sort would read it at each of its comparisons.
   */
  void sort(int[] records) {
    record Run(int from, int to, int equalBytes) {}
    long[] numbers = new long[records.length];
    List<Run> unsorted = new ArrayList<>(List.of(new Run(0, records.length, 0)));
    while (!unsorted.isEmpty()) {
      Run run = unsorted.remove(unsorted.size() - 1);
      for (int i = run.from(); i < run.to(); i++) {
        numbers[i] = keyPart(records[i], run.equalBytes()) << INDEX_BITS | i;
      }
      Arrays.sort(numbers, run.from(), run.to());
      int[] before = Arrays.copyOfRange(records, run.from(), run.to());
      for (int i = run.from(), equalFrom = i; i < run.to(); i++) {
        records[i] = before[(int) (numbers[i] & ((1 << INDEX_BITS) - 1)) - run.from()];
        if (i + 1 == run.to() || numbers[i + 1] >>> INDEX_BITS != numbers[i] >>> INDEX_BITS) {
          if (i > equalFrom) {
            unsorted.add(new Run(equalFrom, i + 1, run.equalBytes() + Integer.BYTES));
          }
          equalFrom = i + 1;
        }
      }
    }
  }

  /**
   * Returns four bytes of a key, filled up with zeros, followed by three bits for how many of them
   * the key has. So a key sorts before a longer one that continues with zeros.
   */
  private long keyPart(int record, int start) {
    byte[] array = arrayOf(record);
    int offset = offsetOf(record) + KEY + start;
    int present = Math.min(Integer.BYTES, keySize(record) - start);
    long part = 0;
    for (int i = 0; i < Integer.BYTES; i++) {
      part = part << Byte.SIZE | (i < present ? Byte.toUnsignedInt(array[offset + i]) : 0);
    }
    return part << 3 | present;
  }

  private void addArray(int recordBytes) {
    int bytes = lastArray < 0
        ? FIRST_ARRAY_BYTES
        : Math.min(2 * arrays[lastArray].length, 1 << OFFSET_BITS);
    if (lastArray + 1 == arrays.length) {
      arrays = Arrays.copyOf(arrays, 2 * arrays.length);
    }
    arrays[++lastArray] = new byte[Math.max(bytes, recordBytes)];
    usedInLastArray = 0;
  }

  private int keySize(int record) {
    return (int) INTS.get(arrayOf(record), offsetOf(record));
  }

  private byte[] arrayOf(int record) {
    return arrays[record >>> OFFSET_BITS];
  }

  private static int offsetOf(int record) {
    return record & ((1 << OFFSET_BITS) - 1);
  }
}
