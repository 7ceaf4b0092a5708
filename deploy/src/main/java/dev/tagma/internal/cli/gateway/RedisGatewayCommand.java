package dev.tagma.internal.cli.gateway;

import dev.tagma.internal.cli.option.ClientFolderOption;
import dev.tagma.internal.cli.option.OptionValues;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.gateway.AccessPolicy;
import dev.tagma.internal.gateway.Password;
import dev.tagma.internal.redis.RedisGateway;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The {@code tagma gateway redis} command, which serves the key-value store to Redis clients. */
@Command(
    name = "redis",
    description = "Serves the key-value store to Redis clients, in the foreground.")
final class RedisGatewayCommand implements Callable<Integer> {

  @Mixin
  private ClientFolderOption client = new ClientFolderOption();

  @Mixin
  private ListenOptions listen = new ListenOptions();

  @Mixin
  private TlsOptions tls = new TlsOptions();

  @Option(
      names = "--password-file",
      paramLabel = "FILE",
      description =
          "Admits whoever gives the password in this file. All but the users of --allow-user must then give it.")
  private @Nullable Path passwordFile;

  @Option(
      names = "--timeout",
      paramLabel = "SECONDS",
      description =
          "The longest wait for a reply (default: ${DEFAULT-VALUE}). Keep it below the clients' own timeout, or a client that resends runs a write twice.")
  private int timeoutSeconds = RedisGateway.DEFAULT_TIMEOUT_SECONDS;

  @Override
  public Integer call() throws IOException, InterruptedException {
    Duration timeout = Duration.ofSeconds(OptionValues.requireInRange(
        "--timeout", timeoutSeconds, 1, ClientFolder.MAX_TIMEOUT_SECONDS));
    AccessPolicy access = listen.access(
        Optional.ofNullable(passwordFile).map(Password::read),
        tls,
        "--password-file or --tls-client-ca");
    ClientFolder folder = client.readForService(
        ClientFolderOption.KV_SERVICE_NAMES, "the Redis gateway needs the key-value store");
    listen.serve("Redis", RedisGateway.start(folder.path(), access, timeout));
    return 0;
  }
}
