package dev.tagma;

import static java.util.Objects.requireNonNull;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** The authenticated client that sent a command or a query. */
public final class Caller {
  /** What a client may do. A later release may add roles. */
  public enum Role {
    /** May send queries. */
    READ_ONLY,
    /** May send queries and commands. */
    READ_WRITE,
    /** Operates the cluster, and may send queries and commands. */
    ADMIN,
    /** May only take backups. A service never gets a call from such a client. */
    BACKUP
  }

  private static final List<Bytes> ALL_KEYS = List.of(Bytes.EMPTY);

  private final String name;
  private final Role role;
  private final List<Bytes> keyPrefixes;

  private Caller(String name, Role role, List<Bytes> keyPrefixes) {
    this.name = requireNonNull(name);
    this.role = requireNonNull(role);
    this.keyPrefixes = List.copyOf(keyPrefixes);
  }

  /** Creates a caller that may reach all keys, for a test that implements {@link State} itself. */
  public static Caller of(String name, Role role) {
    return new Caller(name, role, ALL_KEYS);
  }

  /** Creates a caller with the given {@link #keyPrefixes}. */
  public static Caller of(String name, Role role, List<Bytes> keyPrefixes) {
    return new Caller(name, role, keyPrefixes);
  }

  /**
   * Returns the client's name in the cluster's configuration. The name stays the same when the
   * client's keys are replaced.
   */
  public String name() {
    return name;
  }

  /** Returns what the client may do. */
  public Role role() {
    return role;
  }

  /**
   * Returns the prefixes of the keys that the client may reach. A client that is not limited has
   * the empty prefix, with which every key begins. A client with an empty list may reach no key.
   *
   * <p>The key-value store enforces these prefixes. Tagma does not apply them to {@link State}, so
   * any other service decides for itself what they mean.
   */
  public List<Bytes> keyPrefixes() {
    return keyPrefixes;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Caller caller
        && name.equals(caller.name)
        && role == caller.role
        && keyPrefixes.equals(caller.keyPrefixes);
  }

  /** Returns a hash that is the same on every replica. */
  @Override
  public int hashCode() {
    return name.hashCode();
  }

  @Override
  public String toString() {
    return name + " (" + role + ")";
  }
}
