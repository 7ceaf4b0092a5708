package dev.tagma.internal.archive;

import dev.tagma.internal.codec.Digest;
import java.io.Closeable;
import java.io.IOException;
import java.util.List;
import java.util.Optional;

/**
 * A place that keeps one owner's objects. It can be asked nothing else, so nothing deletes an
 * object, changes it or shortens its life. Calls block, are thread-safe, and may be repeated. Its
 * answers are its own word.
 */
public interface Provider extends Closeable {
  /** A listing's limit. */
  int MAX_SNAPSHOTS = 100_000;

  /** The provider has answered, and said no. */
  final class Refusal extends IOException {
    public Refusal(String reason) {
      super(reason);
    }
  }

  /**
   * Stores an object, or mends it, and keeps it at least so long.
   *
   * @return a receipt, if it is a provider that signs
   */
  Optional<Statement> write(Name name, byte[] bytes, long expiry) throws IOException;

  Optional<byte[]> read(Name name) throws IOException;

  /** Returns until when it keeps an object, or 0 if it has none. It does not read the bytes. */
  long expiry(Name name) throws IOException;

  /**
   * Keeps an object at least so long.
   *
   * @return a statement, which may admit a loss. One that does not sign leaves its signature empty
   */
  Statement extend(Name name, long expiry) throws IOException;

  /** Has it read an object, and sign what it found. One that cannot returns nothing. */
  Optional<Statement> challenge(Name name, Digest challenge) throws IOException;

  List<Digest> snapshots() throws IOException;

  /** Returns nothing if it does not tell. */
  Optional<Offer> offer() throws IOException;
}
