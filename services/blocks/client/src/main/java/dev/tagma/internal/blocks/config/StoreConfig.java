package dev.tagma.internal.blocks.config;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.blocks.Catalogue;
import dev.tagma.internal.blocks.Shape;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.net.FixedTransport;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** What {@code blocks.yaml} says. */
public record StoreConfig(
    Bytes id,
    Shape shape,
    Catalogue catalogue,
    List<Server> servers,
    Map<ClientId, Client> clients) {
  public static final int ID_BYTES = 16;
  public static final int AGREEMENT_BYTES = 32;

  private static final String PROTOCOL = "blocks";
  private static final int PROTOCOL_VERSION = 1;

  /**
   * A server's entry.
   *
   * @param agreement an X25519 public key, from which each pair of servers derives a MAC key
   */
  public record Server(Address address, Digest tls, Bytes agreement) {}

  /** A client's entry. */
  public record Client(Caller.Role role, Digest tls) {}

  /** Returns a hash of what can never change. */
  public Digest identity() {
    return Digest.of(new Encoder().raw(id).value(shape));
  }

  public FixedTransport.Terms terms() {
    Map<Principal, Digest> keys = new HashMap<>();
    shape
        .everyServer()
        .forEach(index -> keys.put(new ServerId(index), servers.get(index).tls()));
    clients.forEach((name, client) -> keys.put(name, client.tls()));
    return new FixedTransport.Terms(StoreFile.NAME, PROTOCOL, PROTOCOL_VERSION, identity(), keys);
  }

  /** Returns the transport of a member, with the key in its folder. */
  public FixedTransport transport(Path folder, Principal self) {
    FixedTransport.Terms terms = terms();
    return new FixedTransport(
        terms,
        self,
        new KeyFolder(folder).tls(requireNonNull(terms.keys().get(self)), self, StoreFile.NAME));
  }
}
