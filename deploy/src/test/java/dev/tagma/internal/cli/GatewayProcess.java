package dev.tagma.internal.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.client.ClientFolder;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Locale;

/** A running gateway, on a loopback port that it picked. It ends with this JVM. */
record GatewayProcess(Process process, int port) implements AutoCloseable {
  static final String HOST = "127.0.0.1";

  /**
   * Starts the Redis gateway on a client's folder, such as {@code c/client}, and waits until it
   * listens.
   */
  static GatewayProcess redis(Shell shell, String client) throws IOException {
    // These clients never resend, and a busy machine can take long to replace a primary.
    String timeout =
        Long.toString(ClientFolder.read(shell.builder().directory().toPath().resolve(client))
            .timeout()
            .toSeconds());
    return with(shell, "Redis", "gateway", "redis", "-c", client, "--timeout", timeout);
  }

  /** Starts a gateway with exactly these arguments, but for its port. */
  static GatewayProcess with(Shell shell, String kind, String... arguments) throws IOException {
    ProcessBuilder builder = shell.builder(Shell.TAGMA.toString());
    builder.command().addAll(List.of(arguments));
    builder.command().addAll(List.of("--port", "0", Tether.OPTION));
    return listening(builder.redirectError(ProcessBuilder.Redirect.INHERIT).start(), kind);
  }

  static GatewayProcess nfs(Shell shell, String client) throws IOException {
    return start(shell, "NFS", client, ProcessBuilder.Redirect.INHERIT);
  }

  static GatewayProcess nbd(Shell shell, String client, ProcessBuilder.Redirect log)
      throws IOException {
    return start(shell, "blocks", "nbd", "NBD", client, log);
  }

  static GatewayProcess archive(Shell shell, String owner) throws IOException {
    return start(shell, "archive", "serve", "NFS", owner, ProcessBuilder.Redirect.INHERIT);
  }

  static GatewayProcess start(Shell shell, String kind, String client, ProcessBuilder.Redirect log)
      throws IOException {
    return start(shell, "gateway", kind.toLowerCase(Locale.ROOT), kind, client, log);
  }

  private static GatewayProcess start(
      Shell shell,
      String command,
      String subcommand,
      String kind,
      String client,
      ProcessBuilder.Redirect log)
      throws IOException {
    Process process = shell
        .builder(
            Shell.TAGMA.toString(), command, subcommand, "-c", client, "--port", "0", Tether.OPTION)
        .redirectError(log)
        .start();
    return listening(process, kind);
  }

  /** Waits until a gateway that has been started says where it listens. */
  static GatewayProcess listening(Process process, String kind) throws IOException {
    String line = process.inputReader(UTF_8).readLine();
    assertThat(line).startsWith(kind + " gateway listening on " + HOST + ":");
    return new GatewayProcess(process, Integer.parseInt(line.substring(line.lastIndexOf(':') + 1)));
  }

  static InetSocketAddress loopback(int port) {
    return new InetSocketAddress(InetAddress.getLoopbackAddress(), port);
  }

  RespClient connect() throws IOException {
    return new RespClient(loopback(port));
  }

  @Override
  public void close() {
    process.destroyForcibly().onExit().join();
  }
}
