package dev.tagma.internal.store;

/**
 * How one number, the memory for a store's caches and buffers, is divided among them. Each takes
 * its part only as it fills.
 */
public record CacheSizes(long totalBytes) {
  public static final int MIN_MIB = 16;
  public static final int MAX_MIB = 32_768;
  public static final int DEFAULT_MIB = 400;

  public static CacheSizes ofMib(int mib) {
    return new CacheSizes((long) mib << 20);
  }

  /** Returns {@link #DEFAULT_MIB}, or half of {@link #jvmLimitMib} if that is less. */
  public static CacheSizes byDefault() {
    return ofMib(Math.max(MIN_MIB, Math.min(DEFAULT_MIB, jvmLimitMib() / 2)));
  }

  /**
   * Returns the JVM's largest heap. By default that is also its limit on direct buffers, which hold
   * both the caches of values and tree nodes and the network's messages.
   */
  public static int jvmLimitMib() {
    return (int) Math.min(Integer.MAX_VALUE, Runtime.getRuntime().maxMemory() >> 20);
  }

  /**
   * Returns the most that the caches of values and tree nodes may hold in all stores of this JVM
   * together, so that several replicas in one JVM leave room for the network's messages.
   */
  static long jvmDirectBytes() {
    CacheSizes largest = ofMib(jvmLimitMib());
    return largest.values() + largest.treeNodes();
  }

  /** Returns the size of the cache of values. By default it holds a million of 100 bytes. */
  long values() {
    return totalBytes * 40 / 100;
  }

  /** Returns the size of the cache of tree nodes. By default it holds a million keys' tree. */
  long treeNodes() {
    return totalBytes * 20 / 100;
  }

  /** Returns the size of RocksDB's block cache, which also holds its indexes and filters. */
  long blocks() {
    return totalBytes * 16 / 100;
  }

  /** Returns the size of each of RocksDB's two memtables. */
  long memtable() {
    return totalBytes * 12 / 100;
  }
}
