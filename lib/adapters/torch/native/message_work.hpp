/* SPDX-License-Identifier: MIT */
/* A send or a receive. It may stand for any time: the group's timeout starts at wait(). */
#pragma once

#include "mailbox.hpp"
#include "work.hpp"

namespace collcomm_torch
{

class MessageWork final : public Work
{
      public:
	MessageWork(int rank, c10d::OpType type, Staging staging, int peer,
		    std::weak_ptr<Mailbox> mailbox);

	/* What the mailbox calls at the end. It leaves all that may need the GIL to @completer. */
	Done completion(std::shared_ptr<Worker> completer);

	bool wait(std::chrono::milliseconds timeout) override;
	int sourceRank() const override;

      private:
	const int peer_;
	const std::weak_ptr<Mailbox> mailbox_;
};

} // namespace collcomm_torch
