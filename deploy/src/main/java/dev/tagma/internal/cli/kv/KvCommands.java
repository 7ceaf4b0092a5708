package dev.tagma.internal.cli.kv;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.cli.option.ClientFolderOption;
import dev.tagma.internal.cli.option.OptionValues;
import dev.tagma.internal.cli.output.ExitStatus;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.kv.KvStep;
import dev.tagma.internal.text.Text;
import dev.tagma.kv.KvBatch;
import dev.tagma.kv.KvClient;
import dev.tagma.kv.KvPage;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.ScopeType;

/**
 * The {@code tagma kv} group of commands, which read and write the key-value store. Each annotated
 * method is the subcommand of the same name.
 */
@Command(
    name = "kv",
    description = "Reads and writes the key-value store.",
    footer = "Put -- before a key or a value that begins with a hyphen and is not a number.")
public final class KvCommands {
  private static final int SCAN_PAGE_ENTRIES = 1_000;

  @Mixin
  private ClientFolderOption client = new ClientFolderOption();

  @Option(
      names = "--timeout",
      paramLabel = "SECONDS",
      scope = ScopeType.INHERIT,
      description = "How long to wait (default: as in client.yaml).")
  private @Nullable Integer timeout;

  @Command(description = "Prints a key's value. Exits with 1 if it has none.")
  int get(
      @Parameters(paramLabel = "K") String key,
      @Option(names = "--raw", description = "Adds no newline.") boolean raw) {
    Optional<Bytes> value = call(kv -> kv.get(Bytes.utf8(key)));
    if (value.isEmpty()) {
      return fail("there is no key '" + Text.printable(key) + "'");
    }
    System.out.writeBytes(value.get().concat(Bytes.utf8(raw ? "" : "\n")).toByteArray());
    return 0;
  }

  @Command(description = "Sets a key's value.")
  void put(
      @Parameters(paramLabel = "K") String key,
      @Parameters(paramLabel = "V", arity = "0..1") @Nullable String text,
      @Option(
              names = "--file",
              paramLabel = "FILE",
              description = "Takes the value from a file, or with - from standard input.")
          @Nullable
          Path file,
      @Option(names = "--ttl", paramLabel = "SECONDS", description = "Makes the key expire.")
          @Nullable
          Long ttl)
      throws IOException {
    if ((text == null) == (file == null)) {
      throw new ConfigException("put needs either a value or --file");
    }
    Bytes value = text != null ? Bytes.utf8(text) : readValue(requireNonNull(file));
    KvBatch put = checked(() -> ttl == null
        ? new KvBatch().put(Bytes.utf8(key), value)
        : new KvBatch().put(Bytes.utf8(key), value, Duration.ofSeconds(ttl)));
    call(kv -> kv.apply(put));
  }

  @Command(description = "Removes a key, if it is there.")
  void del(@Parameters(paramLabel = "K") String key) {
    call(kv -> kv.delete(Bytes.utf8(key)));
  }

  @Command(description = "Sets a key to NEW if its value is OLD. Exits with 1 if it is not.")
  int cas(
      @Parameters(paramLabel = "K") String key,
      @Parameters(paramLabel = "OLD") String expected,
      @Parameters(paramLabel = "NEW") String value) {
    return call(kv -> kv.compareAndSet(Bytes.utf8(key), Bytes.utf8(expected), Bytes.utf8(value)))
        ? 0
        : fail("'" + Text.printable(key) + "' does not have the expected value, and is unchanged");
  }

  @Command(description = "Adds to a key's integer value, and prints the sum.")
  void incr(
      @Parameters(paramLabel = "K") String key,
      @Parameters(
              paramLabel = "N",
              arity = "0..1",
              defaultValue = "1",
              description = "What to add (default: 1).")
          long amount) {
    long sum = call(kv -> kv.increment(Bytes.utf8(key), amount));
    System.out.println(sum);
  }

  @Command(
      description =
          "Prints a line for each key with a prefix: the key, a tab and the value, with control bytes as \\xNN.")
  void scan(@Parameters(paramLabel = "PREFIX", arity = "0..1", defaultValue = "") String prefix) {
    try (KvClient kv = connect()) {
      Optional<Bytes> from = Optional.of(Bytes.EMPTY);
      while (from.isPresent() && !System.out.checkError()) {
        Bytes first = from.get();
        KvPage page =
            checked(() -> kv.scan(Bytes.utf8(prefix), first, SCAN_PAGE_ENTRIES)).join();
        StringBuilder lines = new StringBuilder();
        page.entries()
            .forEach(entry -> lines
                .append(ByteEscaper.toPrintable(entry.getKey()))
                .append('\t')
                .append(ByteEscaper.toPrintable(entry.getValue()))
                .append('\n'));
        System.out.writeBytes(lines.toString().getBytes(UTF_8));
        from = page.next();
      }
    }
  }

  private <T> T call(Function<KvClient, CompletableFuture<T>> operation) {
    try (KvClient kv = connect()) {
      return checked(() -> operation.apply(kv)).join();
    }
  }

  /**
   * Runs a call of the client's API. If the API refuses the user's arguments as over its limits,
   * that becomes a usage error instead of a stack trace.
   */
  private static <T> T checked(Supplier<T> apiCall) {
    try {
      return apiCall.get();
    } catch (IllegalArgumentException e) {
      throw new ConfigException(Text.reason(e), e);
    }
  }

  private KvClient connect() {
    ClientFolder folder = client.readForService(
        ClientFolderOption.KV_SERVICE_NAMES, "'tagma kv' needs the key-value store");
    Duration limit = timeout == null
        ? folder.timeout()
        : Duration.ofSeconds(
            OptionValues.requireInRange("--timeout", timeout, 1, ClientFolder.MAX_TIMEOUT_SECONDS));
    return new KvClient(TagmaClient.connect(folder.path(), limit));
  }

  private static Bytes readValue(Path file) throws IOException {
    try (InputStream in = file.toString().equals("-") ? System.in : Files.newInputStream(file)) {
      byte[] value = in.readNBytes(KvStep.MAX_VALUE_BYTES + 1);
      if (value.length > KvStep.MAX_VALUE_BYTES) {
        throw new ConfigException(
            "the value is over the limit of " + KvStep.MAX_VALUE_BYTES + " bytes");
      }
      return Bytes.of(value);
    }
  }

  /** Prints an error message, and returns the exit status for a failure. */
  private static int fail(String reason) {
    System.err.println("tagma: " + reason);
    return ExitStatus.FAILED;
  }
}
