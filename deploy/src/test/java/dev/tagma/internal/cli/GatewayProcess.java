package dev.tagma.internal.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.client.ClientFolder;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Locale;

/**
 * A running gateway process, and the loopback port that it picked. The process ends when this JVM
 * ends.
 */
record GatewayProcess(Process process, int port) implements AutoCloseable {
  static final String HOST = "127.0.0.1";

  /**
   * Starts the Redis gateway on a client's folder, such as {@code c/client}, and waits until it
   * listens.
   */
  static GatewayProcess redis(Shell shell, String client) throws IOException {
    // The tests' Redis clients never retry, and a busy machine can take long to replace a primary.
    // So the gateway gets the timeout of the client's folder in place of its own default.
    String timeout = Long.toString(
        ClientFolder.read(shell.processBuilder().directory().toPath().resolve(client))
            .timeout()
            .toSeconds());
    return startWithArguments(
        shell, "Redis", "gateway", "redis", "-c", client, "--timeout", timeout);
  }

  /**
   * Starts a gateway with these arguments of {@code tagma} on a free port, and waits until it
   * listens. {@code kind} is the name by which the gateway announces itself: Redis, NFS or NBD.
   */
  static GatewayProcess startWithArguments(Shell shell, String kind, String... arguments)
      throws IOException {
    ProcessBuilder builder = shell.processBuilder(Shell.TAGMA.toString());
    builder.command().addAll(List.of(arguments));
    builder.command().addAll(List.of("--port", "0", ParentProcessWatcher.OPTION));
    return awaitListening(builder.redirectError(ProcessBuilder.Redirect.INHERIT).start(), kind);
  }

  static GatewayProcess nfs(Shell shell, String client) throws IOException {
    return start(shell, "NFS", client, ProcessBuilder.Redirect.INHERIT);
  }

  static GatewayProcess nbd(Shell shell, String client, ProcessBuilder.Redirect errorOutput)
      throws IOException {
    return start(shell, "blocks", "nbd", "NBD", client, errorOutput);
  }

  static GatewayProcess archive(Shell shell, String owner) throws IOException {
    return start(shell, "archive", "serve", "NFS", owner, ProcessBuilder.Redirect.INHERIT);
  }

  static GatewayProcess start(
      Shell shell, String kind, String client, ProcessBuilder.Redirect errorOutput)
      throws IOException {
    return start(shell, "gateway", kind.toLowerCase(Locale.ROOT), kind, client, errorOutput);
  }

  private static GatewayProcess start(
      Shell shell,
      String command,
      String subcommand,
      String kind,
      String client,
      ProcessBuilder.Redirect errorOutput)
      throws IOException {
    Process process = shell
        .processBuilder(
            Shell.TAGMA.toString(),
            command,
            subcommand,
            "-c",
            client,
            "--port",
            "0",
            ParentProcessWatcher.OPTION)
        .redirectError(errorOutput)
        .start();
    return awaitListening(process, kind);
  }

  /**
   * Waits until a gateway process prints the address on which it listens, and returns the process
   * with its port.
   */
  static GatewayProcess awaitListening(Process process, String kind) throws IOException {
    String line = process.inputReader(UTF_8).readLine();
    assertThat(line).startsWith(kind + " gateway listening on " + HOST + ":");
    return new GatewayProcess(process, Integer.parseInt(line.substring(line.lastIndexOf(':') + 1)));
  }

  static InetSocketAddress loopback(int port) {
    return new InetSocketAddress(InetAddress.getLoopbackAddress(), port);
  }

  /** Opens a Redis connection to the gateway. */
  RespClient connect() throws IOException {
    return new RespClient(loopback(port));
  }

  @Override
  public void close() {
    process.destroyForcibly().onExit().join();
  }
}
