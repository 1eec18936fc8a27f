jostle_program(jostle-limit PCH tensor_pch SOURCES limit.cpp LINKS jostle_graph jostle_worker)
jostle_program(jostle-criteria-cost PCH tensor_pch SOURCES criteria_cost.cpp LINKS jostle_model)
jostle_use_job_allocator(jostle-criteria-cost)
