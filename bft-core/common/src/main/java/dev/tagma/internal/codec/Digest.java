package dev.tagma.internal.codec;

import dev.tagma.Bytes;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.HexFormat;
import org.jspecify.annotations.Nullable;

/** A SHA-256 hash. */
public final class Digest implements Encodable {
  public static final int BYTES = 32;

  /**
   * Holds a thread's SHA-256 instance between two hashes. It is taken out during a hash, since a
   * stack overflow in a service's call can leave it half fed, and it must then never be used again.
   */
  private static final class IdleHasher {
    private @Nullable MessageDigest hasher;

    MessageDigest take() {
      MessageDigest taken = hasher;
      hasher = null;
      return taken == null ? sha256() : taken;
    }

    Digest finish(MessageDigest taken) {
      byte[] hash = taken.digest();
      hasher = taken;
      return new Digest(hash);
    }
  }

  private static final ThreadLocal<IdleHasher> IDLE = ThreadLocal.withInitial(IdleHasher::new);

  private final byte[] bytes;

  private Digest(byte[] bytes) {
    this.bytes = bytes;
  }

  public static Digest of(byte[] content) {
    IdleHasher idle = IDLE.get();
    MessageDigest hasher = idle.take();
    hasher.update(content);
    return idle.finish(hasher);
  }

  public static Digest of(Bytes content) {
    return of(SharedBytes.array(content));
  }

  /** Hashes the remaining bytes of a buffer, without changing the buffer's position. */
  public static Digest of(ByteBuffer content) {
    IdleHasher idle = IDLE.get();
    MessageDigest hasher = idle.take();
    hasher.update(content.duplicate());
    return idle.finish(hasher);
  }

  public static Digest of(Encoder content) {
    return of(content.toArray());
  }

  public static Digest read(Decoder in) {
    return new Digest(in.rawArray(BYTES));
  }

  @Override
  public void writeTo(Encoder out) {
    out.raw(bytes);
  }

  /**
   * Returns the hexadecimal digit of the hash at an index from 0 to 63, as a value from 0 to 15.
   */
  public int digit(int index) {
    return (bytes[index / 2] >> (index % 2 == 0 ? 4 : 0)) & 0xf;
  }

  /** Returns the first 16 digits of the hash, the first in the highest bits. */
  public long first64Bits() {
    return ByteBuffer.wrap(bytes).getLong();
  }

  public Bytes toBytes() {
    return SharedBytes.wrap(bytes);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Digest that && Arrays.equals(bytes, that.bytes);
  }

  @Override
  public int hashCode() {
    return ByteBuffer.wrap(bytes).getInt();
  }

  /** Returns the hash in hexadecimal. */
  @Override
  public String toString() {
    return HexFormat.of().formatHex(bytes);
  }

  /** Returns a new SHA-256 instance, for hashing content that arrives in pieces. */
  public static MessageDigest sha256() {
    try {
      return MessageDigest.getInstance("SHA-256");
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("this JDK has no SHA-256", e);
    }
  }
}
