package dev.tagma.internal.system.host;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import java.nio.file.Path;
import java.time.Duration;

/** A program that submits one command as the client in a folder, and prints the result. */
final class ServiceCaller {
  private ServiceCaller() {}

  public static void main(String[] arguments) {
    try (TagmaClient client = TagmaClient.connect(Path.of(arguments[0]), Duration.ofMinutes(2))) {
      System.out.print(client.submit(Bytes.utf8("balance")).join().toUtf8());
    }
  }
}
