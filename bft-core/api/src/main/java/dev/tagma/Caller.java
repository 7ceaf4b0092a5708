package dev.tagma;

import static java.util.Objects.requireNonNull;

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

  private final String name;
  private final Role role;

  private Caller(String name, Role role) {
    this.name = requireNonNull(name);
    this.role = requireNonNull(role);
  }

  /** Creates a caller, for use in a test that implements {@link State} itself. */
  public static Caller of(String name, Role role) {
    return new Caller(name, role);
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

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Caller caller && name.equals(caller.name) && role == caller.role;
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
