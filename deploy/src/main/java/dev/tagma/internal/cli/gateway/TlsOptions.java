package dev.tagma.internal.cli.gateway;

import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.gateway.ServerTls;
import java.nio.file.Path;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that set up TLS between a gateway and its clients. */
public final class TlsOptions {
  @Option(
      names = "--tls-cert",
      paramLabel = "FILE",
      description =
          "The gateway's certificate and any intermediate ones, in PEM. Every client must then use TLS.")
  private @Nullable Path certificate;

  @Option(
      names = "--tls-key",
      paramLabel = "FILE",
      description = "The private key of the gateway's certificate, in PEM.")
  private @Nullable Path key;

  @Option(
      names = "--tls-client-ca",
      paramLabel = "FILE",
      description =
          "Admits the clients whose certificate an authority in this PEM file has signed, and no others.")
  private @Nullable Path authorities;

  boolean asksForCertificates() {
    return authorities != null;
  }

  Optional<ServerTls> read() {
    if (certificate != null && key != null) {
      return Optional.of(ServerTls.read(certificate, key, Optional.ofNullable(authorities)));
    }
    ConfigException.require(
        certificate == null && key == null && authorities == null,
        "TLS needs both --tls-cert and --tls-key");
    return Optional.empty();
  }
}
