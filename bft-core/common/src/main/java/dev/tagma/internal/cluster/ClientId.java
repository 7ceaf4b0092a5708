package dev.tagma.internal.cluster;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.error.ConfigException;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * A client's name. Any number of processes may share one name.
 *
 * <p>When a replica submits an envelope of its own, such as a renewal vote, it uses the name
 * {@code @<replica id>}, which no client can have.
 */
public record ClientId(String name) implements Principal {
  private static final int MAX_NAME = 64;
  private static final Pattern NAME =
      Pattern.compile("[a-z0-9][a-z0-9._-]{0," + (MAX_NAME - 1) + "}");

  private static final Pattern REPLICA_NAME = Pattern.compile("@(0|[1-9][0-9]?)");

  /** Returns the name under which a replica submits envelopes of its own. */
  public static ClientId of(ReplicaId replica) {
    return new ClientId("@" + replica.index());
  }

  /** Parses a client's name that a user has typed, and converts it to lower case. */
  public static ClientId parse(String typed) {
    String name = typed.toLowerCase(Locale.ROOT);
    if (!NAME.matcher(name).matches()) {
      throw new ConfigException(
          "a name has up to " + MAX_NAME + " ASCII letters, digits, '.', '_' and '-'");
    }
    return new ClientId(name);
  }

  public static ClientId read(Decoder in) {
    String name = in.text(MAX_NAME);
    MalformedException.require(
        NAME.matcher(name).matches() || REPLICA_NAME.matcher(name).matches(),
        "a client's name is not valid");
    return new ClientId(name);
  }

  /** Returns the names with commas between them. A replica's name becomes "replica 2". */
  public static String names(List<ClientId> clients) {
    return clients.stream()
        .map(client -> client.replica().map(ReplicaId::toString).orElse(client.name))
        .collect(Collectors.joining(", "));
  }

  /** Returns the replica that uses this name, or empty if the name is a real client's. */
  public Optional<ReplicaId> replica() {
    return name.startsWith("@")
        ? Optional.of(new ReplicaId(Integer.parseInt(name.substring(1))))
        : Optional.empty();
  }

  @Override
  public void writeTo(Encoder out) {
    out.text(name);
  }

  @Override
  public String toString() {
    return replica().map(ReplicaId::toString).orElse("client '" + name + "'");
  }
}
