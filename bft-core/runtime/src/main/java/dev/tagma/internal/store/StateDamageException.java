package dev.tagma.internal.store;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.error.FatalException;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.function.Function;

/**
 * Signals that the stored state has failed a check. Unlike a damaged log, a damaged state can be
 * discarded and fetched from peers again.
 */
public final class StateDamageException extends FatalException {
  /**
   * The keys whose deletion lets a state transfer repair the store in place. If it is absent, the
   * store must be replaced as a whole.
   */
  private final transient Optional<List<Bytes>> keys;

  /** Creates an exception for damage after which nothing in the store can be trusted. */
  public StateDamageException(String description) {
    this(description, Optional.empty());
  }

  /**
   * Creates an exception for damage that a state transfer can repair in place, once {@code keys}
   * have been deleted.
   */
  public StateDamageException(String description, Collection<Bytes> keys) {
    this(description, Optional.of(List.copyOf(keys)));
  }

  private StateDamageException(String description, Optional<List<Bytes>> keys) {
    super("the stored state is damaged: " + description);
    this.keys = keys;
  }

  /**
   * Returns an exception for entries that were changed, added or deleted while the Merkle tree
   * stayed intact.
   */
  public static StateDamageException ofEntries(List<Bytes> keys) {
    return new StateDamageException(
        "its Merkle tree disagrees with %s of its entries, such as '%s'"
            .formatted(keys.size(), keys.get(0)),
        keys);
  }

  /**
   * Decodes a stored value that only Tagma itself writes. Such a value can be malformed only
   * through damage, so a decoding error is thrown as this exception.
   */
  public static <T> T decode(String what, Bytes stored, Function<Decoder, T> reader) {
    try {
      return Decoder.decode(stored, reader);
    } catch (MalformedException e) {
      throw new StateDamageException(what + " is malformed: " + e.getMessage());
    }
  }

  /** Returns how many entries were found to be wrong, if that is known. */
  public OptionalInt wrongEntries() {
    int count = keys.map(List::size).orElse(0);
    return count == 0 ? OptionalInt.empty() : OptionalInt.of(count);
  }

  /**
   * Returns the keys to delete before a state transfer, or an empty result if the store must be
   * replaced as a whole.
   */
  public Optional<List<Bytes>> keys() {
    return keys;
  }
}
