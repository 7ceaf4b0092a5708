package dev.tagma;

import java.util.Random;

/**
 * The state as a command sees it. Reads see the command's own writes. The writes take effect
 * together when the command returns, and not at all if it throws.
 */
public interface Transaction extends State {
  /**
   * Sets the value of a key.
   *
   * @throws IllegalArgumentException if the key is over 8 KiB, the value is over 4 MiB, or the
   *     command's writes would pass 16 MiB, each counting 128 bytes more than its key and value
   */
  void put(Bytes key, Bytes value);

  /**
   * Removes a key, if it is there.
   *
   * @throws IllegalArgumentException past the limits of {@link #put}
   */
  void delete(Bytes key);

  /**
   * Returns this command's random numbers, which are the same on every replica. They are not
   * secret, and a faulty primary can bias them.
   */
  Random random();
}
