package dev.tagma.internal.blocks.config;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.blocks.VolumeCatalogue;
import dev.tagma.internal.blocks.coding.CodeParameters;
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

/**
 * The configuration of a block store, as in {@code blocks.yaml}.
 *
 * @param id a random value that tells this store from all others
 */
public record BlockStoreConfig(
    Bytes id,
    CodeParameters codeParams,
    VolumeCatalogue catalogue,
    List<ServerEntry> servers,
    Map<ClientId, ClientEntry> clients) {
  public static final int ID_BYTES = 16;
  public static final int AGREEMENT_BYTES = 32;

  private static final String PROTOCOL = "blocks";
  private static final int PROTOCOL_VERSION = 1;

  /**
   * A server's entry in {@code blocks.yaml}.
   *
   * @param tls the hash of the server's TLS public key
   * @param agreementKey an X25519 public key, from which each pair of servers derives a shared MAC
   *     key
   */
  public record ServerEntry(Address address, Digest tls, Bytes agreementKey) {}

  /**
   * A client's entry in {@code blocks.yaml}.
   *
   * @param tls the hash of the client's TLS public key
   */
  public record ClientEntry(Caller.Role role, Digest tls) {}

  /**
   * Returns a hash of the settings that can never change: the store's id, f, m and the block size.
   */
  public Digest identity() {
    return Digest.of(new Encoder().raw(id).value(codeParams));
  }

  /**
   * Returns what the transport checks on each connection: the protocol's version, the store's
   * identity, and the TLS key of every server and client.
   */
  public FixedTransport.SharedConfig sharedConfig() {
    Map<Principal, Digest> keys = new HashMap<>();
    codeParams
        .everyServer()
        .forEach(index -> keys.put(new ServerId(index), servers.get(index).tls()));
    clients.forEach((name, client) -> keys.put(name, client.tls()));
    return new FixedTransport.SharedConfig(
        BlockStoreFile.NAME, PROTOCOL, PROTOCOL_VERSION, identity(), keys);
  }

  /** Returns a transport for the server or client {@code self}, using the TLS key in its folder. */
  public FixedTransport transport(Path folder, Principal self) {
    FixedTransport.SharedConfig sharedConfig = sharedConfig();
    return new FixedTransport(
        sharedConfig,
        self,
        new KeyFolder(folder)
            .tls(requireNonNull(sharedConfig.keys().get(self)), self, BlockStoreFile.NAME));
  }
}
