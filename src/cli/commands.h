// The subcommands, one file each. docs/commands.md describes them.
#pragma once

#include "cli/arguments.h"

namespace dpsinter::cli {

std::unique_ptr<Command> make_bench();
std::unique_ptr<Command> make_build_plugin();
std::unique_ptr<Command> make_change_bias();
std::unique_ptr<Command> make_compress();
std::unique_ptr<Command> make_convert_backend();
std::unique_ptr<Command> make_convert_from();
std::unique_ptr<Command> make_eval_desc();
std::unique_ptr<Command> make_export();
std::unique_ptr<Command> make_freeze();
std::unique_ptr<Command> make_info();
std::unique_ptr<Command> make_ipi();
std::unique_ptr<Command> make_link_dp();
std::unique_ptr<Command> make_model_devi();
std::unique_ptr<Command> make_neighbor_stat();
std::unique_ptr<Command> make_show();
std::unique_ptr<Command> make_test();
std::unique_ptr<Command> make_distil();
std::unique_ptr<Command> make_train();
std::unique_ptr<Command> make_transfer();
std::unique_ptr<Command> make_transfer_to_ascend();
std::unique_ptr<Command> make_verify();

}  // namespace dpsinter::cli
