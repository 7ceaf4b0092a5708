package dev.tagma.internal.cli.cluster;

import dev.tagma.internal.cli.launcher.LocalMembers;
import dev.tagma.internal.cli.launcher.LocalProcess;
import dev.tagma.internal.cli.launcher.StartCommand;
import dev.tagma.internal.cli.option.UsigOption;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/** The {@code tagma up} command, which starts a cluster's processes on this machine. */
@Command(
    name = "up",
    description =
        "Starts each local replica and trusted counter that is not running, and returns when they listen.")
public final class UpCommand extends StartCommand {

  @Mixin
  private UsigOption usig = new UsigOption();

  @Override
  public List<LocalProcess> start(Path folder) throws IOException, InterruptedException {
    LocalMembers.readCluster(folder)
        .members()
        .forEach(member -> usig.check(member.usig().backend(), member.id() + "'s counter"));
    LocalMembers members = LocalMembers.toStart(folder);
    members.start(false);
    return members.all();
  }
}
