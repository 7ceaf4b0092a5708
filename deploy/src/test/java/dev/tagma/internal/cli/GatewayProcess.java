package dev.tagma.internal.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;

/** A running {@code tagma gateway}, on a loopback port that it picked. It ends with this JVM. */
record GatewayProcess(Process process, int port) implements AutoCloseable {
  static final String HOST = "127.0.0.1";

  /**
   * Starts the Redis gateway on a client's folder, such as {@code c/client}, and waits until it
   * listens.
   */
  static GatewayProcess redis(Shell shell, String client) throws IOException {
    Process process = shell
        .builder(
            Shell.TAGMA.toString(), "gateway", "redis", "-c", client, "--port", "0", Tether.OPTION)
        .redirectError(ProcessBuilder.Redirect.INHERIT)
        .start();
    String line = process.inputReader(UTF_8).readLine();
    assertThat(line).startsWith("Redis gateway listening on " + HOST + ":");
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
