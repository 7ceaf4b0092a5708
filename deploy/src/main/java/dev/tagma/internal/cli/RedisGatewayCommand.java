package dev.tagma.internal.cli;

import dev.tagma.client.TagmaClient;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.gateway.Listener;
import dev.tagma.internal.redis.RedisGateway;
import dev.tagma.kv.KvService;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Set;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
    name = "redis",
    description = "Serves the key-value store to Redis clients, in the foreground.")
final class RedisGatewayCommand implements Callable<Integer> {
  private static final Set<String> KEY_VALUE_STORE = Set.of("kv", KvService.class.getName());

  @Mixin
  private ClientOption client = new ClientOption();

  @Mixin
  private ListenOptions listen = new ListenOptions();

  @Mixin
  private Tether tether = new Tether();

  @Override
  public Integer call() throws IOException, InterruptedException {
    InetSocketAddress address = listen.address();
    ClientFolder folder =
        client.readFor(KEY_VALUE_STORE, "the Redis gateway needs the key-value store");
    try (TagmaClient cluster = TagmaClient.connect(folder.path());
        Listener gateway = RedisGateway.start(cluster, address)) {
      tether.atEndOfInput(gateway::close);
      listen.announce("Redis", gateway.port());
      gateway.awaitClose();
    }
    return 0;
  }
}
