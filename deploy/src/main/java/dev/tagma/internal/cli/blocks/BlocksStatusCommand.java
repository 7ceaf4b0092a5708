package dev.tagma.internal.cli.blocks;

import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.client.ServerStatuses;
import dev.tagma.internal.blocks.coding.CodeParameters;
import dev.tagma.internal.blocks.config.BlockClientFolder;
import dev.tagma.internal.blocks.config.BlockStoreConfig;
import dev.tagma.internal.blocks.session.BlockClientRuntime;
import dev.tagma.internal.cli.option.ClientFolderOption;
import dev.tagma.internal.cli.output.ExitStatus;
import dev.tagma.internal.cli.output.JsonOutput;
import dev.tagma.internal.yaml.ByteSizes;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The {@code tagma blocks status} command, which prints each block server's own report. */
@Command(
    name = "status",
    description = "Shows what each server says of itself. Exits with 1 if too few serve.")
final class BlocksStatusCommand implements Callable<Integer> {
  @Mixin
  private ClientFolderOption client = new ClientFolderOption();

  @Option(names = "--json", description = "Prints one line of JSON.")
  private boolean json;

  @Override
  public Integer call() throws IOException, InterruptedException {
    BlockClientFolder folder = BlockClientFolder.read(client.path());
    ServerStatuses statuses;
    try (BlockClientRuntime session = new BlockClientRuntime(folder)) {
      statuses = session.await(ServerStatuses::poll);
    }
    BlockStoreConfig config = folder.config();
    System.out.println(json ? json(config, statuses) : table(config, statuses));
    return spareServers(config.codeParams(), statuses) < 0 ? ExitStatus.FAILED : 0;
  }

  /**
   * Returns how many more servers may stop serving before the quorum is lost: serving servers minus
   * the quorum. It is negative if the store is unavailable.
   */
  private static long spareServers(CodeParameters code, ServerStatuses statuses) {
    return statuses.serving() - code.quorum();
  }

  private static String state(BlockReply.@Nullable ServerStatus condition) {
    return condition == null ? "down" : condition.rebuilding() ? "rebuilding" : "serving";
  }

  private static String table(BlockStoreConfig config, ServerStatuses statuses) {
    CodeParameters code = config.codeParams();
    List<String> lines = new ArrayList<>();
    lines.add("f = %s, m = %s, blocks of %s"
        .formatted(code.f(), code.m(), ByteSizes.format(code.blockBytes())));
    config
        .catalogue()
        .sizes()
        .forEach((name, size) -> lines.add("volume " + name + ": " + ByteSizes.format(size)));
    int width = config.servers().stream()
        .mapToInt(server -> server.address().toString().length())
        .max()
        .orElseThrow();
    String row = "%-6s  %-" + width + "s  %-10s  %s";
    String counts = "%10s  %10s  %6s";
    lines.add(row.formatted(
        "SERVER", "ADDRESS", "STATE", counts.formatted("BLOCKS", "FRAGMENTS", "STAGED")));
    for (int server : code.everyServer()) {
      BlockReply.ServerStatus status = statuses.statuses().get(server);
      lines.add(row.formatted(
          server,
          config.servers().get(server).address(),
          state(status),
          status == null
              ? statuses.silent().get(server)
              : counts.formatted(status.blocks(), status.fragments(), status.staged())));
    }
    long spareServers = spareServers(code, statuses);
    lines.add(
        spareServers < 0
            ? "Unavailable: " + statuses.serving() + " servers serve, and it needs " + code.quorum()
                + "."
            : "Available, and can lose " + spareServers + " more.");
    if (statuses.serving() < statuses.statuses().size()) {
      lines.add("Rebuild with: tagma blocks repair");
    }
    return String.join("\n", lines);
  }

  private static String json(BlockStoreConfig config, ServerStatuses statuses) {
    CodeParameters code = config.codeParams();
    return JsonOutput.object(out -> {
      out.writeBooleanField("available", spareServers(code, statuses) >= 0);
      out.writeNumberField("f", code.f());
      out.writeNumberField("m", code.m());
      out.writeNumberField("blockSize", code.blockBytes());
      out.writeObjectFieldStart("volumes");
      for (String volume : config.catalogue().names()) {
        out.writeNumberField(volume, config.catalogue().size(volume));
      }
      out.writeEndObject();
      out.writeArrayFieldStart("servers");
      for (int server : code.everyServer()) {
        BlockReply.ServerStatus status = statuses.statuses().get(server);
        out.writeStartObject();
        out.writeNumberField("id", server);
        out.writeStringField("address", config.servers().get(server).address().toString());
        out.writeBooleanField("up", status != null);
        out.writeStringField("state", state(status));
        if (status == null) {
          out.writeStringField("error", statuses.silent().get(server));
        } else {
          out.writeNumberField("blocks", status.blocks());
          out.writeNumberField("fragments", status.fragments());
          out.writeNumberField("staged", status.staged());
        }
        out.writeEndObject();
      }
      out.writeEndArray();
    });
  }
}
