package dev.tagma;

/**
 * The authenticated sender of a request.
 *
 * @param name the client's name in the cluster's configuration, which outlives its keys
 * @param role what the client may do
 */
public record Caller(String name, Role role) {
  /** What a client may do. */
  public enum Role {
    /** May send queries. */
    READ_ONLY,
    /** May send queries and commands. */
    READ_WRITE,
    /** Operates the cluster, and may send queries and commands. */
    ADMIN
  }
}
