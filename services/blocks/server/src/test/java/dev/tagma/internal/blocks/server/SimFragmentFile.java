package dev.tagma.internal.blocks.server;

import dev.tagma.internal.disk.Disk;
import java.util.HashMap;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.TreeMap;

/**
 * A simulated fragment file. A power cut keeps, loses or tears each write that has not been synced.
 */
final class SimFragmentFile implements Disk.Handle {
  private final Map<Long, byte[]> durable = new HashMap<>();
  private final Map<Long, byte[]> cached = new TreeMap<>();
  private long size;

  void cutPower(SplittableRandom random) {
    cached.forEach((offset, bytes) -> {
      byte[] torn = durable.getOrDefault(offset, new byte[bytes.length]).clone();
      System.arraycopy(bytes, 0, torn, 0, random.nextInt(3) * bytes.length / 2);
      durable.put(offset, torn);
    });
    cached.clear();
  }

  /** Flips one bit in every synced slot, and in the header. */
  void corruptAllSlots() {
    durable.values().forEach(bytes -> bytes[0] ^= 1);
  }

  @Override
  public long size() {
    return size;
  }

  @Override
  public byte[] read(long offset, int length) {
    return cached
        .getOrDefault(offset, durable.getOrDefault(offset, new byte[length]))
        .clone();
  }

  @Override
  public void write(long offset, byte[] bytes) {
    cached.put(offset, bytes.clone());
    size = Math.max(size, offset + bytes.length);
  }

  @Override
  public void truncate(long newSize) {
    throw new UnsupportedOperationException();
  }

  @Override
  public void sync() {
    durable.putAll(cached);
    cached.clear();
  }

  @Override
  public void close() {}
}
